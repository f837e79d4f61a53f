"""Looks into a store's tables, or changes them, behind its back."""

from flowdeck.engine.store.sqlite import SqliteStore


def sql(store, query, *parameters):
    """Runs a statement, with `?` for its parameters, on either kind of store."""
    if isinstance(store, SqliteStore):
        return store._db.rows(query, *parameters)
    store.session.rows("SET search_path = flowdeck")
    return store.session.rows(query.replace("?", "%s"), *parameters)


def stored_bytes(store):
    """Counts the bytes of all events, pauses, summaries and blobs."""
    columns = [("events", "data"), ("pauses", "data"), ("runs", "summary"), ("chunks", "data")]
    return sum(sql(store, f"SELECT sum(length({column})) FROM {table}")[0][0] or 0 for table, column in columns)
