"""Text of every density, and images and PDFs, made from nothing but the standard library and pypdf."""

import base64
import inspect
import random
import struct
import zlib
from io import BytesIO
from pydoc_data.topics import topics

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

SIZE = 20_000  # characters


def _repeated(text):
    return (text * (SIZE // len(text) + 1))[:SIZE]


def _texts():
    rng = random.Random(0)
    rows = (
        f"{row},{rng.random():.4f},{rng.randrange(10**6)},2026-{rng.randint(1, 12):02}" for row in range(999)
    )
    return {
        "prose": topics["specialnames"][:SIZE],
        "Bengali": _repeated("আজ সকালে নদীর ধারে হাঁটতে গিয়ে দেখলাম জেলেরা নৌকা নিয়ে বাজারের দিকে যাচ্ছে। "),
        "Chinese": _repeated("今天早上我在河边散步，看见渔民划着小船去集市卖鱼。"),  # noqa: RUF001
        "code": inspect.getsource(inspect)[:SIZE],
        "CSV": "\n".join(rows)[:SIZE],
        "digits": " ".join(rng.choices("0123456789", k=SIZE // 2)),
        "base64": base64.b64encode(rng.randbytes(SIZE * 3 // 4)).decode(),
        "rare characters": "".join(chr(rng.randrange(0x20000, 0x2A000)) for _ in range(SIZE // 4)),
    }


TEXTS = _texts()


def png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes((width + 1) * height)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def pdf(*pages, padding_bytes=0):
    """Each page is its text, in ASCII. The padding stands in for a scan's picture."""
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    fonts = _dictionary({"/F": _dictionary({name: NameObject(value) for name, value in font.items()})})
    for text in pages:
        page, content = writer.add_blank_page(612, 792), DecodedStreamObject()
        content.set_data(b"BT /F 9 Tf (%s) Tj ET" % text.encode())
        page[NameObject("/Resources")] = _dictionary({"/Font": fonts})
        page.replace_contents(content.flate_encode())
    if padding_bytes:
        writer.add_attachment("scan", random.Random(0).randbytes(padding_bytes))
    writer.write(file := BytesIO())
    return file.getvalue()


def _dictionary(entries):
    return DictionaryObject({NameObject(name): value for name, value in entries.items()})


def data_url(media_type, content):
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def image_part(content, media_type="image/png"):
    return {"type": "image_url", "image_url": {"url": data_url(media_type, content)}}


def pdf_part(content):
    return {"type": "file", "file": {"filename": "a.pdf", "file_data": data_url("application/pdf", content)}}
