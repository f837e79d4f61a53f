"""What the command line and the console both use. Nothing here imports Textual."""
