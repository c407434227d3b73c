"""What scripts use. `railbed/__init__.py` names the public part."""
