from .record import CHECK, LeftOff, LeftSession, ended_day_at, of_today, planned_interruptions, recorded, save

__all__ = ["CHECK", "LeftOff", "LeftSession", "ended_day_at", "of_today", "planned_interruptions", "recorded", "save"]
