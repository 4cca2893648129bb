from .connection import ask, serve

__all__ = ["ask", "serve"]
