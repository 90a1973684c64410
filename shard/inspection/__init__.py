"""What a region tells inspectors on request: the plan and traps of an area, and one entity."""
