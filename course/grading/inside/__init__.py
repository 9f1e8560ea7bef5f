"""What runs in the confined process, beside the student's code. The marker trusts none of it."""
