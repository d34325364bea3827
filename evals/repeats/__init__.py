"""`brain eval repeats`: was an instruction put before the agent by the time the user said it again?"""
