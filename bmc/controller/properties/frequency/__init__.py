"""The properties of the frequency domain: gain and phase against the design, margins, and noise."""
