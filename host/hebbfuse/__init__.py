"""An attitude estimator that calibrates itself."""
