"""Text, images and files as chat parts."""

from shared.translate import notes
from shared.translate.attachments import (
    ImageFile,
    InlinePdf,
    LinkedPdf,
    TextFile,
    file_part,
    read_file,
    read_image,
)
from shared.translate.chat_request import image_part, text_part
from shared.translate.reading import Place, RequestReader, Shapes, Typed, invalid
from shared.translate.responses_to_chat import shapes
from shared.translate.translation import Target
from shared.wire.json import Json

_OPENAI_CIPHERTEXT = "gAAAAA"  # how the text that OpenAI encrypts begins
_DETAILS = {"low": "low", "high": "high", "original": "high"}


class PartReader:
    def __init__(self, reader: RequestReader, target: Target) -> None:
        self._reader = reader
        self._reads_pdf = "pdf" in target.capabilities
        self._chained = target.chained

    def parts(self, content: shapes.Content, known: Shapes, place: Place) -> list[Json]:
        if isinstance(content, str):
            return [text_part(content)] if content else []
        parts = []
        for index, value in enumerate(content):
            at = (*place, index)
            part = self._part(self._reader.read_one_of(value, known, at), at)
            if part.get("text") != "":
                parts.append(part)
        return parts

    def _part(self, part: Typed, place: Place) -> Json:
        match part:
            case shapes.Text(text=text) | shapes.Refusal(refusal=text):
                return text_part(text)
            case shapes.EncryptedArgument(encrypted_content=text):
                if not text.startswith(_OPENAI_CIPHERTEXT):
                    return text_part(text)
                self._reader.drop(part.type)
            case shapes.Image():
                return self._image(part.image_url, part.detail, (*place, "image_url"))
            case shapes.File():
                return self._file(part, place)
        return text_part(notes.left_out(f"Content of type {part.type}"))

    def _image(self, url: str, detail: str | None, place: Place) -> Json:
        if self._chained and url.startswith("data:"):
            # Checked now, so that an error names the place in the caller's own request.
            read_image(url, place)
        return image_part(url, _DETAILS.get(detail or ""))

    def _file(self, file: shapes.File, place: Place) -> Json:
        data = file.file_data or file.file_url
        if not data:
            raise invalid(place, "Expected `file_data` or `file_url`.")
        match read_file(data, file.filename, place, reads_pdf=self._reads_pdf):
            case ImageFile(url):
                return self._image(url, None, place)
            case TextFile() as text_file:
                return text_part(text_file.titled)
            case InlinePdf() as pdf:
                return file_part(pdf.data_url, file.filename)
            case LinkedPdf(url) if self._chained:
                return file_part(url, file.filename)
        self._reader.drop("input_file")
        return text_part(notes.file_left_out(file.filename or file.file_url))
