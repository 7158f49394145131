"""The one way to raw files: listing, opening and recognising them."""
