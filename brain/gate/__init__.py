"""The checks that every change passes before it lands."""
