"""MATA, the task frame language: syntax tree, JSON format, English rendering and interpreter."""
