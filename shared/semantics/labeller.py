"""The built-in labeller of PropBank roles. MODEL_CARD.md describes it."""

from pathlib import Path

WEIGHTS = Path(__file__).with_name("sem.safetensors")
