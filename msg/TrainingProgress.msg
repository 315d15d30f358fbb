# Progress of a training run, published after each step.

string folder             # output directory of this stage; a run can have two stages
uint64 step               # steps completed in this stage
uint64 steps              # total steps in this stage
float32 seconds_left      # estimated time remaining in this stage
float32 loss
float32 learning_rate

# Latest validation metrics, in percent. NaN, or empty, before the first validation.
float32 validation_miou
float32 validation_pixel_accuracy
string[] class_names
float32[] class_ious      # NaN for a class that is absent from the validation frames
