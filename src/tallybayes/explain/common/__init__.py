"""What the explainer and the describers of all types of part share."""
