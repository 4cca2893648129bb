from .actions import QuitDsh, QuitKnowingly, QuitRequest, QuitWhenIdle

__all__ = ["QuitDsh", "QuitKnowingly", "QuitRequest", "QuitWhenIdle"]
