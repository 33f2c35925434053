"""An incident on the ladder, and what it leaves: a skill, a lesson and a guard."""
