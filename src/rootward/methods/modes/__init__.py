"""The parts that the switching estimators share: preparing a record, and describing a fit."""
