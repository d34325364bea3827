"""A backend for Anthropic's memory tool."""

from sandbox.memory_tool.backend import BrainMemoryTool

__all__ = ["BrainMemoryTool"]
