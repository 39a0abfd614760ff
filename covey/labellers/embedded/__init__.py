"""The default labeller. Inference needs neither torch nor a network connection."""
