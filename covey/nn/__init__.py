"""Neural network layers, weight initialization, the training loop, and tree inference.

Forward passes use only operations that NumPy and torch share. A network is therefore defined once,
trained in torch, stored as arrays, and run in NumPy by an installation that lacks torch.
"""
