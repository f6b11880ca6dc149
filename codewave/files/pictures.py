"""Makes an image fit for a model. It blocks."""

import base64
import io
import re
import warnings

from codewave.base.patterns import lazy_pattern
from codewave.errors import FileError
from codewave.records import Image

MAX_SOURCE_BYTES = 50_000_000
# Providers refuse more than 5 MB of base64, or 2,000 pixels among many images, and then every later request.
MAX_BYTES = 3_750_000
MAX_SIDE = 2000

_KINDS = lazy_pattern(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)", re.DOTALL
)


def picture_kind(start: bytes) -> str | None:
    return found.lastgroup if (found := _KINDS.match(start)) else None


def fitted(data: bytes, name: str) -> tuple[Image, str]:
    """Also gives its size in words. One that is small enough keeps its bytes."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    if len(data) > MAX_SOURCE_BYTES:
        raise FileError(f"{name} is an image larger than 50 MB.", "Use a smaller copy.")
    try:
        with warnings.catch_warnings(action="ignore"):
            picture: Pillow.Image = Pillow.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP"))
        kind, size = picture_kind(data), "{}x{}".format(*picture.size)
        if max(picture.size) > MAX_SIDE or len(data) > MAX_BYTES:
            picture = ImageOps.exif_transpose(picture).convert("RGBA")
            picture.thumbnail((MAX_SIDE, MAX_SIDE))
            size += ", scaled to {}x{}".format(*picture.size)
            if kind != "jpeg":
                picture.save(made := io.BytesIO(), kind := "png")
            if kind == "jpeg" or made.tell() > MAX_BYTES:
                flat = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "white"), picture)
                flat.convert("RGB").save(made := io.BytesIO(), kind := "jpeg", quality=80)
            data = made.getvalue()
    except Pillow.DecompressionBombError:
        raise FileError(f"{name} has over 178 million pixels.", "Use a smaller copy, or a part.") from None
    except (OSError, ValueError, SyntaxError):
        raise FileError(f"{name} is a damaged image.", "Save it anew.") from None
    return Image(media_type=f"image/{kind}", base64=base64.b64encode(data).decode()), size
