"""The analyst's work on one scene: objects, decisions, undo, and the file that keeps them."""
