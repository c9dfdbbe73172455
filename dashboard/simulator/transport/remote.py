"""The control methods over HTTP: POST /_sim/<method>, with its keyword arguments as a JSON object."""

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, is_dataclass
from datetime import datetime

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dashboard.simulator.transport.faults import Hold
from dashboard.simulator.transport.gate import json_response
from dashboard.simulator.wire import ApiError

# The arguments that JSON has no type for.
DECODERS: dict[str, Callable[[str], object]] = {"created_at": datetime.fromisoformat, "data": base64.b64decode}


def control_route(controls: Mapping[str, Callable[..., object]]) -> Route:
    async def endpoint(request: Request) -> Response:
        name, given = request.path_params["name"], request.scope["received"].body or {}
        if name not in controls:
            raise ApiError(404, f"No control is named {name}; there are {', '.join(controls)}")
        try:
            decoded = {key: DECODERS[key](given[key]) for key in DECODERS if key in given and given[key] is not None}
            result = controls[name](**{**given, **decoded})
        except (TypeError, ValueError, re.error) as error:
            raise ApiError(400, f"{name}: {error}") from None
        if isinstance(result, Hold):  # A remote caller ends it with faults/release.
            result = None
        return json_response({"result": [_plain(item) for item in result] if isinstance(result, list) else result})

    return Route("/_sim/{name:path}", endpoint, methods=["POST"])


def _plain(item: object) -> object:
    return asdict(item) if is_dataclass(item) and not isinstance(item, type) else item
