"""The OpenAPI document and its viewer.

Litestar describes the routes that it handles. Added here: the bodies, which handlers read for
themselves and declare in `opt`; the errors; and the image routes, which bypass it.
"""

from functools import cache
from typing import Any, cast

import msgspec
from litestar import Litestar, Request
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin, OpenAPIRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from litestar.routes import HTTPRoute

from service import __version__
from service.http import problems
from service.http.problems import ProblemDetails
from service.http.request import AppRequest
from service.http.routes import pages

Json = dict[str, Any]

SECURITY: list[dict[str, list[str]]] = [{"token": []}]

_BINARY = {"schema": {"type": "string", "format": "binary"}}


def config() -> OpenAPIConfig:
    return OpenAPIConfig(
        title="picledger",
        version=__version__,
        description="Show people images, ask them to choose, and send each image to a model once.",
        use_handler_docstrings=True,
        components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
        operation_id_creator=lambda handler, *_: handler.handler_name,
        render_plugins=[_Viewer(path="/"), _Document()],
    )


class _Document(JsonRenderPlugin):
    def render(self, request: Request[Any, Any, Any], openapi_schema: Json) -> bytes:
        servers = [{"url": cast(AppRequest, request).links.base}]
        return msgspec.json.encode(_document(request.app) | {"servers": servers})


class _Viewer(OpenAPIRenderPlugin):
    def render(self, request: Request[Any, Any, Any], openapi_schema: Json) -> bytes:
        return pages.render(request, "schema.html", api=_document(request.app)).encode()


@cache
def _document(app: Litestar) -> Json:
    document = app.openapi_schema.to_schema()
    document["paths"] |= _image_paths()
    bodies = {
        handler.handler_name: handler.opt["body"]
        for route in app.routes
        if isinstance(route, HTTPRoute)
        for handler in route.route_handlers
        if "body" in handler.opt
    }
    shapes = [ProblemDetails, *(shape for shape in bodies.values() if shape is not bytes)]
    references, schemas = msgspec.json.schema_components(
        shapes, ref_template="#/components/schemas/{name}"
    )
    for schema in schemas.values():
        fields = schema["properties"].items()
        schema["properties"] = {name: field for name, field in fields if "x-unlisted" not in field}
    document["components"]["schemas"] |= schemas
    described = {shape: {"schema": ref} for shape, ref in zip(shapes, references, strict=True)}
    failure = {
        "description": "A problem",
        "content": {problems.MEDIA_TYPE: described[ProblemDetails]},
    }
    for path in document["paths"].values():
        for operation in path.values():
            operation["responses"].pop("400", None)
            operation["responses"] |= {"4XX": failure, "5XX": failure}
            if (shape := bodies.get(operation["operationId"])) is bytes:
                operation["requestBody"] = _body("application/octet-stream", _BINARY)
            elif shape:
                operation["requestBody"] = _body("application/json", described[shape])
    return document


def _body(media_type: str, content: Json) -> Json:
    return {"required": True, "content": {media_type: content}}


def _image_paths() -> Json:
    secret = _parameter("id", "path", type="string")
    index = _parameter("index", "path", type="integer", minimum=0)
    size = _parameter("size", "query", type="string", enum=["thumb"])
    return {
        "/api/images/{id}": _image_path(
            "get_image",
            "The stored bytes, or with for=model a still that every model's API accepts.",
            [
                _parameter("id", "path", type="string"),
                _parameter("for", "query", type="string", enum=["model"]),
                _parameter("region", "query", type="string", pattern="^[0-9]+(,[0-9]+){3}$"),
            ],
            security=SECURITY,
        ),
        "/show/{id}/{index}": _image_path("shown_image", "A shown image.", [secret, index, size]),
        "/pick/{id}/{index}": _image_path(
            "option_image", "An option's image, by its question's pickId.", [secret, index, size]
        ),
    }


def _image_path(name: str, description: str, parameters: list[Json], **more: object) -> Json:
    image = {"content": {"image/*": _BINARY}}
    responses = {
        "200": {"description": "The image", **image},
        "206": {"description": "The range that was asked for", **image},
        "304": {"description": "Unchanged"},
        "416": {"description": "The range lies outside the image"},
    }
    operation = {"operationId": name, "description": description, "parameters": parameters}
    return {"get": {**operation, "responses": responses, **more}}


def _parameter(name: str, place: str, **schema: object) -> Json:
    return {"name": name, "in": place, "required": place == "path", "schema": schema}
