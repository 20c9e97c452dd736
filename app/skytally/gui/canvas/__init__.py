"""The map: imagery, boxes, and what is drawn over them."""
