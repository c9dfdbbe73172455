"""What all resources share: tokens, inputs, pages, responses and errors."""
