"""MATLAB and Octave design scripts: parsed and evaluated here, never handed to an interpreter."""
