"""The drop-in for mctx's policies, and the backend that runs our planners on mctx."""
