"""The model `finetune`: an encoder that is trained, with any graph layers on top."""
