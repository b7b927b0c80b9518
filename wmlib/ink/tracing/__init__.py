"""From a picture to ink: the paper is taken away, and the pen is traced.

A picture goes through these files in order, and `pictures.trace` leads the way.

- `paper` finds the page and its lighting, and gives each pixel a *strength* of ink.
- `rules` lifts off the lines that were printed on the paper.
- `marks` decides which pixels the pen made.
- `pictures` thins those to their centre lines, and walks along them to make strokes.
- `litter` leaves out the specks and creases that lie away from the writing.

`levelling` stops after `paper`, for a network that reads the grey picture itself. The
strokes then only show where to cut that picture into lines.

`lines` then splits any ink, traced or not, into its lines of writing.

The thresholds are rules of thumb. The tracer also makes training examples, so a model
that was trained before one of them changes may read pictures worse after it.
"""
