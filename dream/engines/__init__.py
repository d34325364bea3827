"""The engines that use a model or an agent program. The offline engine is in `dream.offline`."""
