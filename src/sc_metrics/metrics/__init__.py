"""The public metrics. Each is a thin function over a `score_*` function that `evaluate` calls too."""
