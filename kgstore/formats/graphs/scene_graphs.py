"""GQA's scene graphs and Visual Genome's relationships, read an image at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kgstore.errors import InputError
from kgstore.formats.cells import parse_name
from kgstore.formats.json_documents import JsonDocument, JsonSyntaxError
from kgstore.resolution.names import Triple


class Scene(NamedTuple):
    """The graph of one image. An object's name is `IMAGE/ID`, as in `2375429/722335`."""

    facts: list[Triple]
    types: list[tuple[str, str]]
    """Pairs of an object's name and its class."""


def read_scenes(document: JsonDocument) -> Iterator[Scene]:
    """Yield the images of a Visual Genome array, or of a GQA object that has image ids as keys."""
    path, location = document.path, "the start"
    try:
        for key, image in document.items:
            if isinstance(key, int):
                location = f"image number {key}"
                yield _parse_visual_genome_image(image)
            else:
                location = f"image {key}"
                yield _parse_gqa_image(key, image)
    except JsonSyntaxError as error:
        raise InputError(f"{path}, after {location}: {error.cause}") from None
    except InputError as error:
        raise InputError(f"{path}, {location}: {error}") from None
    except (LookupError, TypeError, AttributeError) as error:
        missing_key = f" (it has no {error})" if isinstance(error, KeyError) else ""
        raise InputError(
            f"{path}, {location}: expected the layout of GQA or of Visual Genome{missing_key}"
        ) from None


def _parse_gqa_image(image_id: str, image: Any) -> Scene:
    objects = {
        _create_object_name(image_id, object_id): record
        for object_id, record in image["objects"].items()
    }
    facts = [
        (name, parse_name(edge["name"], "relation"), _create_object_name(image_id, edge["object"]))
        for name, record in objects.items()
        for edge in record.get("relations", ())
    ]
    types = [(name, parse_name(record["name"], "class")) for name, record in objects.items()]
    return Scene(facts, types)


def _parse_visual_genome_image(image: Any) -> Scene:
    """Parse an image, skipping blank text. An object's first name is its class."""
    scene = Scene([], [])
    for edge in image["relationships"]:
        subject = _create_object_name(image["image_id"], edge["subject"]["object_id"])
        object_ = _create_object_name(image["image_id"], edge["object"]["object_id"])
        if predicate := _normalize_free_text(edge["predicate"]):
            scene.facts.append((subject, predicate, object_))
        for name, record in ((subject, edge["subject"]), (object_, edge["object"])):
            for label in record.get("names", [record.get("name", "")])[:1]:
                if class_name := _normalize_free_text(label):
                    scene.types.append((name, class_name))
    return scene


def _create_object_name(image_id: Any, object_id: Any) -> str:
    name = f"{parse_name(image_id, 'image id')}/{parse_name(object_id, 'object id')}"
    return parse_name(name, "object")


def _normalize_free_text(text: str) -> str:
    """Normalize case and spaces: Visual Genome's annotators typed both `ON` and `on`."""
    return parse_name(" ".join(text.lower().split()), "name") if text.strip() else ""
