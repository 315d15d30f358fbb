# Timing and class statistics of one segmented frame.

std_msgs/Header header    # copied from the colour image

float32 wait_ms           # from the arrival of the frame's last message to the start of decoding
float32 decode_ms
float32 prepare_ms        # resizing, gravity and HHA
float32 network_ms
float32 output_ms         # upsampling, the mask and the optional images
float32 total_ms          # from the arrival of the frame's last message to mask publication

bool used_depth           # false when the frame had no valid depth

# Frame counts since start-up.
uint64 frames_published
uint64 frames_skipped     # replaced by a newer frame, older than max_age, or received while paused
uint64 frames_unpaired    # colour images with no matching depth image or camera info
uint64 frames_bad         # decoding or inference failed

float32[] class_shares    # fraction of the mask's pixels, 0 to 1, indexed by class id
