"""How a file's bytes become named columns: formats, the header's place, and the spelling of numbers."""
