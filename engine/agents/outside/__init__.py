"""Outside agents: programs such as Claude Code, spoken to over the Agent Client Protocol."""
