"""What a flow is: the pydantic models and the plan."""
