"""What is installed, reachable and wrong. Only servers that the user has named are contacted."""
