"""Model cards, and finding bundled, taught and foreign models."""
