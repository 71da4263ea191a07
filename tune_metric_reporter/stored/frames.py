from ..analysis.frames import results_frame

__all__ = ["results_frame"]
