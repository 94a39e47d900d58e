"""What all text-to-text tasks share."""
