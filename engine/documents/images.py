"""Checks an image, and brings it to a format and a size that every provider takes."""

import io
import warnings
from itertools import islice

from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from flowdeck.engine.base.limits import MAX_DOCUMENT_IMAGES, MAX_IMAGE_PIXELS, MAX_IMAGE_SIDE
from flowdeck.engine.documents.content import Picture
from flowdeck.engine.documents.files import DocumentError, damaged

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP")
# Anthropic takes 5 MB, counted as base64.
_MOST_BYTES = 3_700_000
# Past this, a photograph or a scan is far smaller as JPEG.
_MOST_PNG_BYTES = 500_000

# The limit here is lower than Pillow's, and has its own message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_image(data: bytes, name: str) -> list[Picture]:
    """Gives one picture, or one for each page of a TIFF file. Of an animation it gives the first frame."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            require_few_pixels(image.size, name)
            if image.format == "TIFF" and getattr(image, "is_animated", False):
                return _pages_of(image, name)
            if _is_fit(image, len(data)):
                image.load()
                return [Picture(data, Image.MIME[str(image.format)], name)]
            return [picture_of(image, name)]
    except DocumentError:
        raise
    except Image.DecompressionBombError:
        raise _too_large(name, "") from None
    except UnidentifiedImageError:
        raise damaged(name, "it is no image") from None
    except Exception as error:  # Each of Pillow's decoders has its own errors.
        raise damaged(name, error) from None


def picture_of(image: Image.Image, name: str, *, optional: bool = False) -> Picture:
    """Scales it down and turns it upright."""
    is_photo = image.format in ("JPEG", "MPO")
    # A JPEG file is then decoded at a smaller size to begin with.
    image.draft(None, (MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))
    image = _in_plain_colours(image)
    image.thumbnail((MAX_IMAGE_SIDE, MAX_IMAGE_SIDE), Image.Resampling.LANCZOS)
    image = ImageOps.exif_transpose(image)
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if not is_photo and len(data := _saved(image, "PNG", compress_level=3)) <= _MOST_PNG_BYTES:
        return Picture(data, "image/png", name, optional)
    if len(data := _saved(image, "JPEG", quality=88)) > _MOST_BYTES:
        data = _saved(image, "JPEG", quality=60)
    return Picture(data, "image/jpeg", name, optional)


def require_few_pixels(size: tuple[int, int], name: str) -> None:
    if size[0] * size[1] > MAX_IMAGE_PIXELS:
        raise _too_large(name, f"it has {size[0]:,} by {size[1]:,} pixels, and ")


def too_many_images(name: str) -> DocumentError:
    return DocumentError(f"{name} has too many scanned pages: the limit is {MAX_DOCUMENT_IMAGES}. Split it.")


def _too_large(name: str, size: str) -> DocumentError:
    return DocumentError(f"{name} is too large: {size}the limit is {MAX_IMAGE_PIXELS:,} pixels. Scale it down.")


def _pages_of(image: Image.Image, name: str) -> list[Picture]:
    sizes = [page.size for page in islice(ImageSequence.Iterator(image), MAX_DOCUMENT_IMAGES + 1)]
    if len(sizes) > MAX_DOCUMENT_IMAGES:
        raise too_many_images(name)
    for size in sizes:
        require_few_pixels(size, name)
    pages = enumerate(ImageSequence.Iterator(image), 1)
    return [picture_of(page.copy(), f"{name}, page {number}") for number, page in pages]


def _is_fit(image: Image.Image, size: int) -> bool:
    """Some providers take no GIF or WebP, and some pass over the tag that says which way is up."""
    if image.format not in ("PNG", "JPEG") or image.mode in ("CMYK", "I;16"):
        return False
    is_small = size <= _MOST_BYTES and max(image.size) <= MAX_IMAGE_SIDE
    return is_small and image.getexif().get(ExifTags.Base.Orientation, 1) == 1


def _in_plain_colours(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        # A plain conversion would clip all but the darkest values to white.
        return image.convert("I").point(lambda value: value / 256).convert("L")
    mode = "L" if image.mode in ("1", "L") else "RGB"
    if image.has_transparency_data:
        mode = "RGBA"
    return image if image.mode == mode else image.convert(mode)


def _saved(image: Image.Image, image_format: str, **settings: int) -> bytes:
    file = io.BytesIO()
    image.save(file, image_format, **settings)
    return file.getvalue()
