"""The public estimators: data in, result out."""
