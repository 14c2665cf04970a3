"""Read pictures, stacks and medical volumes, and tell masks from grey images."""
