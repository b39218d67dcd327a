"""The code that is copied beside the weights. A model is an encoder, a label set and named scorers.

Hub remote code allows flat `from .module import name` imports only, and needs every absolute import to be
installed. So these modules use nothing but each other, transformers and what it depends on, and torch.
"""
