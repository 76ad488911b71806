"""Images and files, which chat gives as URLs, as Messages blocks."""

from base64 import b64decode

from shared.translate.reading import Place, given, invalid
from shared.wire.json import Json

_PDF = "application/pdf"
# Anthropic refuses an image whose stated type is wrong. OpenAI does not, so apps often state one for all.
_IMAGE_TYPES_BY_OPENING = {
    "/9j/": "image/jpeg",
    "iVBO": "image/png",
    "R0lG": "image/gif",
    "UklG": "image/webp",
}
_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/yaml")


def image_block(url: str, place: Place) -> Json:
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    stated, data = _split_data_url(url, place)
    media_type = _IMAGE_TYPES_BY_OPENING.get(data[:4], stated)
    if media_type not in _IMAGE_TYPES_BY_OPENING.values():
        raise invalid(place, "This model takes JPEG, PNG, GIF and WebP images.")
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def file_block(file: str, name: str | None, place: Place, *, reads_pdf: bool) -> Json | None:
    """`file` is a URL, a data URL or a PDF in bare base64. None when the model cannot read it."""
    if file.startswith(("https://", "http://")):
        return _document({"type": "url", "url": file}, name) if reads_pdf else None
    media_type, data = _split_data_url(file, place) if file.startswith("data:") else (_PDF, file)
    if media_type.startswith("image/"):
        return image_block(file, place)
    if media_type.startswith(_TEXT_TYPES):
        return _document({"type": "text", "media_type": "text/plain", "data": _text(data, place)}, name)
    if media_type == _PDF and reads_pdf:
        return _document({"type": "base64", "media_type": _PDF, "data": data}, name)
    return None


def _document(source: Json, title: str | None) -> Json:
    return given(type="document", source=source, title=title or None)


def _split_data_url(url: str, place: Place) -> tuple[str, str]:
    header, _, data = url.partition(",")
    media_type, *parameters = header.removeprefix("data:").lower().split(";")
    if "base64" not in parameters or not data:
        raise invalid(place, "Expected a data URL like `data:image/png;base64,...`.")
    return media_type, data


def _text(data: str, place: Place) -> str:
    try:
        return b64decode(data).decode("utf-8-sig")
    except ValueError:
        raise invalid(place, "Expected a text file in UTF-8, encoded as base64.") from None
