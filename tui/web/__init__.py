"""`flowdeck serve`: a few pages and JSON routes for answering reviews. It imports no Textual."""
