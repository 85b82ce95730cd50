"""The OpenAPI document, which Litestar derives from the handlers, and its viewer."""

from dataclasses import dataclass
from typing import Any

import msgspec
from litestar import Litestar, Request
from litestar.openapi import OpenAPIConfig, spec
from litestar.openapi.plugins import JsonRenderPlugin, OpenAPIRenderPlugin
from litestar.routes import HTTPRoute

from picledger import __version__
from picledger.http import auth, forms, problems, templates

Json = dict[str, Any]

_BINARY = spec.OpenAPIMediaType(
    schema=spec.Schema(type=spec.OpenAPIType.STRING, format=spec.OpenAPIFormat.BINARY)
)
_PROBLEM = {
    "description": "A problem",
    "content": {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}},
}


def config() -> OpenAPIConfig:
    bearer = spec.SecurityScheme("http", scheme="bearer")
    return OpenAPIConfig(
        title="picledger",
        version=__version__,
        description="Show people images, ask them to choose, and send each image to a model once.",
        use_handler_docstrings=True,
        components=spec.Components(security_schemes={"token": bearer}),
        operation_id_creator=lambda handler, *_: handler.handler_name,
        render_plugins=[_Viewer(path="/"), _Document()],
    )


@dataclass
class TakesImage(spec.Operation):
    def __post_init__(self) -> None:
        self.request_body = spec.RequestBody({"application/octet-stream": _BINARY}, required=True)


@dataclass
class TakesShowForm(spec.Operation):
    def _own_fields(self) -> tuple[str, ...]:
        return forms.SHOW_FIELDS

    def __post_init__(self) -> None:
        text = spec.Schema(type=spec.OpenAPIType.STRING)
        each = dict.fromkeys(forms.IMAGE_FIELDS, text) | {"image": _BINARY.schema}
        fields = {
            name: spec.Schema(type=spec.OpenAPIType.ARRAY, items=one) for name, one in each.items()
        }
        form = spec.Schema(
            type=spec.OpenAPIType.OBJECT,
            properties={**fields, **dict.fromkeys(self._own_fields(), text)},
            required=["image"],
        )
        assert isinstance(self.request_body, spec.RequestBody)
        self.request_body.content[forms.MEDIA_TYPE] = spec.OpenAPIMediaType(schema=form)


@dataclass
class TakesItemForm(TakesShowForm):
    def _own_fields(self) -> tuple[str, ...]:
        return forms.ITEM_FIELDS


@dataclass
class ReturnsImage(spec.Operation):
    def __post_init__(self) -> None:
        self.responses = {
            "200": spec.OpenAPIResponse("The image", content={"image/*": _BINARY}),
            "206": spec.OpenAPIResponse("The requested range", content={"image/*": _BINARY}),
            "304": spec.OpenAPIResponse("Unchanged"),
            "416": spec.OpenAPIResponse("The range lies outside the image"),
        }


class _Document(JsonRenderPlugin):
    def render(self, request: Request[Any, Any, Any], openapi_schema: Json) -> bytes:
        servers = [{"url": auth.caller_of(request).links.base}]
        return msgspec.json.encode(_completed(request.app, openapi_schema) | {"servers": servers})


class _Viewer(OpenAPIRenderPlugin):
    def render(self, request: Request[Any, Any, Any], openapi_schema: Json) -> bytes:
        assert request.app.template_engine
        page = request.app.template_engine.get_template("schema.html")
        api = _completed(request.app, openapi_schema)
        return str(page.render(root=templates.root_of(request), api=api)).encode()


def _completed(app: Litestar, document: Json) -> Json:
    """Add msgspec's schemas of the requests, since Litestar drops some of their constraints."""
    bodies = [
        body.annotation
        for route in app.routes
        if isinstance(route, HTTPRoute)
        for handler in route.route_handlers
        if (body := handler.parsed_fn_signature.parameters.get("data"))
    ]
    _, schemas = msgspec.json.schema_components(bodies, ref_template="#/components/schemas/{name}")
    document["components"]["schemas"] |= schemas
    return _with_problems(document)


def _with_problems(document: Json) -> Json:
    """Give every route the problem responses, in place of Litestar's own form of a 400."""
    for path in document["paths"].values():
        for operation in path.values():
            operation["responses"].pop("400", None)
            operation["responses"] |= {"4XX": _PROBLEM, "5XX": _PROBLEM}
    return document
