"""Why a request is refused, and the HTTP status of each reason."""

from http import HTTPStatus

from flowdeck.engine.base.errors import FlowdeckError, UsageError

_STATUSES = {
    "unauthorized": HTTPStatus.UNAUTHORIZED,
    "not_allowed": HTTPStatus.FORBIDDEN,
    "not_found": HTTPStatus.NOT_FOUND,
    "bad_method": HTTPStatus.METHOD_NOT_ALLOWED,
    "too_slow": HTTPStatus.REQUEST_TIMEOUT,
    "review_closed": HTTPStatus.CONFLICT,
    "too_large": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "too_many_guesses": HTTPStatus.TOO_MANY_REQUESTS,
    "store": HTTPStatus.SERVICE_UNAVAILABLE,
}


def status_of(error: FlowdeckError) -> HTTPStatus:
    otherwise = HTTPStatus.BAD_REQUEST if isinstance(error, UsageError) else HTTPStatus.INTERNAL_SERVER_ERROR
    return _STATUSES.get(error.code, otherwise)


def not_allowed(message: str) -> UsageError:
    return UsageError(message, code="not_allowed")
