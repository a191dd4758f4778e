"""`python -m sc_metrics` is the same as `sc-metrics`."""

from sc_metrics.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
