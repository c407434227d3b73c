"""Sizing, cost and flow-level prediction. No figure here is measured."""
