"""How many tokens an image can be."""

import math
import re
from io import BytesIO

from shared.catalog.traits import ImageRule

_RASTER = re.compile(rb"\x89PNG|\xff\xd8|GIF8|RIFF")


def image_tokens(image: bytes, rule: ImageRule) -> int:
    """Reads only the image's header. One of unknown size may be the largest."""
    import imagesize  # type: ignore[import-untyped]

    # A vector image has no size of its own, and parsing its XML would be work that a stranger controls.
    width, height = imagesize.get(BytesIO(image)) if _RASTER.match(image) else (0, 0)
    if width <= 0 or height <= 0:
        return rule.max_tokens
    patches = math.ceil(width / rule.patch_pixels) * math.ceil(height / rule.patch_pixels)
    return min(rule.max_tokens, rule.base_tokens + math.ceil(patches * rule.tokens_per_patch))
