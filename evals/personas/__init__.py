"""Generated personas: months of chats with an assistant, and questions whose evidence is known."""
