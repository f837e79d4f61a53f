MAX_DOCUMENT_BYTES = 50 * 1024 * 1024
# What a Word file or a workbook unpacks to.
MAX_UNPACKED_BYTES = 100 * 1024 * 1024
MAX_WORKBOOK_CELLS = 2_000_000
MAX_PDF_PAGES = 1_000
# Scanned pages and pictures, each of which goes to the model as an image.
MAX_DOCUMENT_IMAGES = 50
MAX_IMAGE_PIXELS = 64_000_000
# A longer side is scaled down. Every provider takes this much.
MAX_IMAGE_SIDE = 2_000
MAX_READER_SECONDS = 30
MAX_READER_BYTES = 1024 * 1024 * 1024
MAX_ATTACHED_FILES = 100
