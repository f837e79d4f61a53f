"""Where journals are kept: SQLite and PostgreSQL behind one interface."""
