"""How many tokens an image or a page of a PDF can be, for each family of models."""

import math
import re
from dataclasses import dataclass
from io import BytesIO


@dataclass(frozen=True, slots=True)
class ImageRule:
    """A straight line over an image's patches that lies above the counts of every model in a family."""

    base_tokens: int
    patch_pixels: int
    tokens_per_patch: float
    max_tokens: int  # providers shrink or refuse a larger image
    page_tokens: int  # for a page's picture, or for the text that is recognised in it

    def tokens(self, image: bytes) -> int:
        """Reads only the image's header. One of unknown size may be the largest."""
        import imagesize  # type: ignore[import-untyped]

        # A vector image has no size of its own, and parsing its XML would be work that a stranger controls.
        width, height = imagesize.get(BytesIO(image)) if _RASTER.match(image) else (0, 0)
        if width <= 0 or height <= 0:
            return self.max_tokens
        patches = math.ceil(width / self.patch_pixels) * math.ceil(height / self.patch_pixels)
        return min(self.max_tokens, self.base_tokens + math.ceil(patches * self.tokens_per_patch))


_RASTER = re.compile(rb"\x89PNG|\xff\xd8|GIF8|RIFF")

_RULES = {
    # It charges GPT-4o's price for an image, so at its own low rate it counts 33 times the tokens.
    re.compile("4o-mini"): ImageRule(50_000, 32, 0, 50_000, 50_000),
    # Four tiles of a thin image are 765 tokens. Small models count 2.46 tokens for a patch, and
    # large ones 1.2 for each of up to 30,000 patches.
    re.compile(r"gpt-|(^|/)o\d"): ImageRule(800, 32, 2.5, 36_100, 4000),
    re.compile("claude"): ImageRule(50, 28, 1.1, 5000, 5000),
}
# Some models enlarge every image to about 3,000 tokens, and some have patches of 16 pixels.
_ANY_MODEL = ImageRule(3000, 16, 1.1, 20_000, 5000)


def image_rule(model_id: str) -> ImageRule:
    return next((rule for ids, rule in _RULES.items() if ids.search(model_id.lower())), _ANY_MODEL)
